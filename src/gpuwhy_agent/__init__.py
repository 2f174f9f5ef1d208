"""The part of gpuwhy that runs beside the recorded program. Python 3.6, standard library only. Private."""


class AgentError(Exception):
    """Something that the user can mend. The message names the cause and the next step."""
