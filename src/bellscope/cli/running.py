"""The command that fills a run on a back end."""

import bellscope as bs
from bellscope.cli import options as o
from bellscope.cli.output import show_rounds
from bellscope.cli.simulator import simulator_options


@o.grouped(simulator=simulator_options)
def run(
    folder: o.RunArgument,
    simulator: "bs.Simulator",
    subject: o.SubjectOption = None,
    max_queries: o.MaxQueries = None,
    as_json: o.Json = False,
) -> None:
    """Fill all rounds on the built-in simulators."""
    filled = bs.Run.open(folder).execute(simulator, subject, max_queries=max_queries)
    show_rounds(filled, f"Next: bellscope estimate {folder}", as_json)
