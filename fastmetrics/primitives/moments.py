from typing import Protocol


class Moments(Protocol): ...
