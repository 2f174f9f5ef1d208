"""gpuwhy start"""

from argparse import Namespace

from gpuwhy.cli import remote


def run(options: Namespace) -> int:
    remote.say(f"Run {remote.target_of(options).ask({'verb': 'start', 'id': options.id})} is starting.")
    return 0
