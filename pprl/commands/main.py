"""The entry point of `pprl`, whose commands need no linkage unit of a third party."""

from pprl.commands.audit import audit
from pprl.commands.clean import clean
from pprl.commands.console import application, run
from pprl.commands.demo import demo
from pprl.commands.encode import encode
from pprl.commands.evaluation.compare import compare
from pprl.commands.evaluation.evaluate import evaluate
from pprl.commands.evaluation.learn import learn
from pprl.commands.evaluation.suggest import suggest
from pprl.commands.evaluation.synth import synth
from pprl.commands.evaluation.tune import tune
from pprl.commands.link import link
from pprl.commands.methods import methods
from pprl.commands.pair import PASSING_ON, pair
from pprl.commands.roster import roster
from pprl.commands.schema import schema
from pprl.commands.ui import ui

# In the order in which --help lists them.
_COMMANDS = (
    demo,
    ui,
    link,
    schema,
    clean,
    encode,
    audit,
    synth,
    evaluate,
    roster,
    methods,
    compare,
    tune,
    suggest,
    learn,
)

app = application("Try privacy-preserving record linkage on your own files, and judge the result.")
for command in _COMMANDS:
    app.command()(command)
app.command(context_settings=PASSING_ON)(pair)


def main() -> None:
    run(app)
