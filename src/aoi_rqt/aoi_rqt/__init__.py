"""The operator's and the engineer's views, as rqt plugins and as one window."""

import os

# rqt sets names that QtPy refuses. Without one, QtPy takes the binding that rqt has imported.
if os.environ.get("QT_API") in ("pyqt", "pyside"):
    del os.environ["QT_API"]
