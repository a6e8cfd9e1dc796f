"""The error that a user can do something about."""


class UserError(Exception):
    """Its message names the cause. The command line prints it and exits with status 2."""
