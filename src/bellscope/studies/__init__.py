"""The papers' numerical studies, run through the real learners.

A study is the module of its name, with underscores. It has:

- `jobs(quick)`: a list of jobs, each a dict of plain values that includes any seed;
- `run(job)`: that job's measured rows, as dicts with the same keys;
- `draw(rows, figure)`: measurements as markers, and theory as dashed lines labelled so;
- optionally `summarise(rows)`, where the table holds means over several jobs.

No learner is stopped by the truth, which only scores its answer. A job is the key under which its
rows are kept for resuming, so a change in what the rows mean must show in the job.
"""

STUDIES = (
    "gentle-vote",
    "pauli-advantage",
    "average-case",
    "tight-separation",
    "channel-advantage",
    "channel-scaling",
    "hamiltonian",
)
