from .warm import run


def _command() -> None:
    from .cli import main

    main()


run(_command)
