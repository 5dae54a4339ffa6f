"""The SQLAlchemy dialect `mudguard://`, which SQLAlchemy finds by the wheel's entry point."""

from importlib.util import find_spec

from .dialect import MudguardDialect

__all__ = ["MudguardDialect"]

if find_spec("alembic"):
    from .alembic import install

    install()
