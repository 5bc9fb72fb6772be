"""The part of `Memory` that speaks the Universal Memory Protocol."""

from __future__ import annotations

from typing import TYPE_CHECKING

from uams_hybrid.facade.tending import Tending

if TYPE_CHECKING:
    from uams_hybrid.facade.ump_group import Ump


class Speaking(Tending):
    @property
    def ump(self) -> Ump:
        from uams_hybrid.facade.ump_group import Ump

        return Ump(self)
