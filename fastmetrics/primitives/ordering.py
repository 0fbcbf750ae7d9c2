from typing import Protocol


class Ordering(Protocol): ...
