"""The one exception that reports a mistake which the user can mend."""


class QRBMError(ValueError):
    """Bad input or a refused request. The message names the cause and, if it can, the way out."""
