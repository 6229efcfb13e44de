"""Files that run alone on Python 3.8 and its standard library, so that they can be sent away."""
