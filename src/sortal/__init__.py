"""Learn to sort texts from labelled examples, in any language."""

from typing import TYPE_CHECKING, Any

from sortal.errors import SortalError

if TYPE_CHECKING:
    from sortal.api import Classifier, Ranker, load

__version__ = "0.1.0"
__all__ = ["Classifier", "Ranker", "SortalError", "load"]


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, which the command line should not pay.
    if name not in __all__:
        raise AttributeError(f"module 'sortal' has no attribute {name!r}")
    from sortal import api

    return getattr(api, name)
