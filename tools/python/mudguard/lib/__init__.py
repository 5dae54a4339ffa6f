"""The C extension. It stands in this folder so that libmg finds the wheel's mgd in ../bin."""
