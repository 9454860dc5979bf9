"""What every layer may know of the package, without importing the names that it exports."""

import os

VERSION = "0.1.0"
DIRECTORY = os.path.dirname(__file__)
