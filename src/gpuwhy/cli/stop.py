"""gpuwhy stop"""

from argparse import Namespace

from gpuwhy.cli import remote


def run(options: Namespace) -> int:
    remote.say(f"Run {remote.target_of(options).ask({'verb': 'stop', 'id': options.id})} is stopping.")
    return 0
