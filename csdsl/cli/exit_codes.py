"""The exit codes of the command line."""

DONE = 0
ANSWER_IS_NO = 1  # no feasible plan, a breach, an unchecked clause, a missed target, or an unformatted spec
BAD_INPUT = 2  # a bad spec, file or call
SIGNAL_OFFSET = 128  # As in a shell, a signal ends the command with its own number plus this.
INTERRUPTED = 130  # by Ctrl-C, which is signal 2
