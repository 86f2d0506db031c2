"""The algorithms' classes, under their names. The stub beside this file spells them out."""

from ._registry import CLASSES

globals().update({cls.__name__: cls for cls in CLASSES.values()})
__all__ = [cls.__name__ for cls in CLASSES.values()]
