"""Commands for API keys. Running services notice a change within a second."""

import sys
from typing import Annotated, Literal

import typer

from trafolens_services.cli.shared import AsJson, DataDir, actor, print_json, print_table, settings_for

app = typer.Typer(help="Make, list and revoke API keys.")


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what will hold it.")],
    role: Literal["read", "write", "admin"] = "read",
    data_dir: DataDir = None,
) -> None:
    """Make a key and print it, this once. From the first key on, every caller needs one."""
    from trafolens.store.database import open_database
    from trafolens.store.setup import issue_key

    settings = settings_for(data_dir)
    print(issue_key(open_database(settings), settings, actor(), name, role))
    print("Store this key now: only its hash is kept.", file=sys.stderr)


@app.command("list")
def list_keys(as_json: AsJson = False, data_dir: DataDir = None) -> None:
    """List the valid keys."""
    from trafolens.keys import read_keys

    keys = read_keys(settings_for(data_dir).keys_file) or []
    if as_json:
        print_json([key.model_dump(mode="json", exclude={"sha256"}) for key in keys])
    else:
        print_table(
            ["Name", "Role", "Made"], [(key.name, key.role, f"{key.created_at:%Y-%m-%d}") for key in keys]
        )


@app.command()
def revoke(name: str, data_dir: DataDir = None) -> None:
    """Revoke a key."""
    from trafolens.store.database import open_database
    from trafolens.store.setup import withdraw_key

    settings = settings_for(data_dir)
    withdraw_key(open_database(settings), settings, actor(), name)
    print(f"Revoked {name}.")
