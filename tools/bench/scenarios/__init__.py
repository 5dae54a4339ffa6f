"""Each module here is one scenario, named as ONLY= takes it, and is found without registration.

It has a docstring, whose first line is its heading, and a function run(bench: Bench) that
measures with bench.compare() and judges with bench.report.target().
"""
