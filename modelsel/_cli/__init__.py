"""The `modelsel` command."""


def main() -> None:
    try:
        from modelsel._cli.app import main

        main()
    except KeyboardInterrupt:  # it may come while the imports run
        raise SystemExit(130) from None
