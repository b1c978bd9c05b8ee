"""The `modelsel` command."""

import atexit
import gc


def main() -> None:
    atexit.register(gc.freeze)  # collecting garbage at exit would take a tenth of the time of a prediction
    try:
        from modelsel._cli.app import main

        main()
    except KeyboardInterrupt:  # it may come while the imports run
        raise SystemExit(130) from None
