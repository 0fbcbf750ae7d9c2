from typing import Protocol


class Binning(Protocol): ...
