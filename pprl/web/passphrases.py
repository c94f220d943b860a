"""The passphrase that a form was given. The macro `passphrase` in forms.html shows its inputs."""

from pprl.client.keystore import check_passphrase
from pprl.core.errors import InputError
from pprl.web.tasks import FormTask


def chosen_passphrase(task: FormTask) -> str | None:
    """The typed passphrase, or None.

    A page never holds a passphrase, so a refused form comes back without it, and must not then pass for none.
    """
    passphrase = task.as_typed("passphrase")
    with task.about("passphrase"):
        if passphrase != task.as_typed("passphrase_again"):
            raise InputError("The two passphrases differ, so nothing was done.")
        if not passphrase and task.text("had_passphrase") and not task.text("no_passphrase"):
            raise InputError("Nothing was done. Type your passphrase again, or tick that you want none after all.")
        if passphrase and task.text("no_passphrase"):
            raise InputError("Nothing was done, because you both typed a passphrase and ticked that you want none.")
        check_passphrase(passphrase or None)
    return passphrase or None


def required_passphrase(task: FormTask) -> str:
    passphrase = chosen_passphrase(task)
    with task.about("passphrase"):
        if passphrase is None:
            raise InputError("Type a passphrase in both boxes.")
    return passphrase
