from typing import Protocol


class Candidates(Protocol): ...
