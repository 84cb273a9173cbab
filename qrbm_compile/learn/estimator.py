"""What the package's scikit-learn estimators share."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator


class CircuitEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator that learns a `model_`, and runs its circuits on a `backend` for a `target`."""

    backend: Any
    target: Any
    random_state: int | np.random.RandomState | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_clone__(self) -> Any:
        """Clones share the backend and the target: samplers and connections cannot be copied."""
        clone = BaseEstimator.__sklearn_clone__(copy(self).set_params(backend=None, target=None))
        return clone.set_params(backend=self.backend, target=self.target)

    def _seed(self) -> int | None:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        return self.random_state
