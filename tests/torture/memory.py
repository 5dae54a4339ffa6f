"""The one round of the sweep that "make test" has time for: a failed allocation in mgd."""

import errno

import sweep
from kit.tape import Call, Role

run = sweep.run


def rounds(sites):
    return [((Role.MGD, Call.MEMORY, errno.ENOMEM), False, sites)]
