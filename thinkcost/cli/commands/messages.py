import click

from thinkcost.cli import main, open_study


@main.command()
def messages() -> None:
    """Print every sentence of the participant's page, as a table for study.toml.

    Paste in those that you want to reword or translate. Keep each {placeholder}.
    """
    import tomlkit

    from studydb.participants.recruiters import recruiter

    study = open_study()
    table = recruiter(study).messages_in(study.wording)
    click.echo(tomlkit.dumps({"task": {"messages": table}}), nl=False)
