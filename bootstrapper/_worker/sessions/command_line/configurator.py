"""Changes and saves the configuration of a command line."""

import re
from functools import partial
from itertools import pairwise

import msgspec

from bootstrapper._shared.drivers.api import Reply, Undone
from bootstrapper._shared.drivers.command_line import operations
from bootstrapper._shared.drivers.spec import CONSOLES
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._worker.sessions.base import SENT_AGAIN, Disconnect, OperationContext
from bootstrapper._worker.sessions.command_line.config_sender import ConfigSender
from bootstrapper._worker.sessions.command_line.modes import ModeHandler, quoted
from bootstrapper._worker.sessions.command_line.pipeline import MOST_LINES, OutOfStep
from bootstrapper._worker.sessions.command_line.read_back import ReadBack
from bootstrapper._worker.sessions.command_line.reader import ConfigReader
from bootstrapper._worker.sessions.command_line.transaction import ConfigTransaction

_LOCKS_OUT = re.compile(r"(?<!\S)(deny|drop|discard|reject|shutdown|disable|access-group|access-class)(?!\S)")


def configure(modes: ModeHandler, config: operations.Config, context: OperationContext) -> Reply:
    sender = sender_for(modes, config)
    if not any(unit.line.strip() for unit in sender.units):  # They are all comments.
        return Reply()
    context.effect.note = context.effect.note or _note_on_session_lines(sender)
    reply = send(config, sender, context)
    transaction = modes.config.transaction
    if context.disconnect is not Disconnect.NONE and not (transaction and transaction.required):
        before_cut = config.each_line()[: sender.taken[-1].number - 1] if sender.taken else []
        context.effect.repeatable = msgspec.structs.replace(config, lines=tuple(before_cut))
    return reply


def sender_for(modes: ModeHandler, config: operations.Config) -> ConfigSender:
    units = modes.spec.units(config)
    answerer = partial(modes.answerer, config.answers)
    sender = ConfigSender(modes, units, modes.config.mode, answerer, modes.config, config.accept)
    sender.numbered = config.is_authored
    sender.pipeline = bool(config.pipeline)
    if not config.is_authored:  # If a section were refused, its lines would land in the one before.
        sender.awaited = {unit.number for unit, after in pairwise(units) if after.indent > unit.indent}
    sender.is_patient = sender.pipeline and modes.channel.waiter.slow
    if modes.link.appliance.reads_back:
        sender.read_back = ReadBack(ConfigReader(modes))
    return sender


def save(modes: ModeHandler, context: OperationContext) -> Reply:
    said, spec = [], modes.spec
    if spec.save:
        said = modes.command(spec.save, context.deadline)
        modes.enter(spec.mode, context.deadline)
    context.effect.saved, context.effect.unsaved = True, False
    return Reply("\n".join(said))


def send(config: operations.Config, sender: ConfigSender, context: OperationContext) -> Reply:
    declared = sender.modes.config.transaction
    may_pipeline = _may_pipeline_unasked(config, sender)
    if declared and config.transaction is not False:
        transaction = ConfigTransaction(declared, config, sender, context)
        if transaction.begin():
            sender.enter_transaction(declared)
            sender.pipeline |= may_pipeline
            try:
                connected = transaction.complete()
            except Undone as undone:
                if config.pipeline or not isinstance(undone.__context__, OutOfStep):
                    raise
                return _without_pipeline(config, context)
            return _reply(sender, context, connected)
    if may_pipeline and isinstance(config, operations.Difference):  # `ensure` takes back what has overrun.
        sender.pipeline = True
        sender.awaited.update(unit.number for unit in sender.units if _may_last(unit.line.strip(), config))
    try:
        connected = sender.send(context.deadline, context.disconnect)
        if context.disconnect is Disconnect.NONE:
            sender.leave(sender.modes.spec.mode, context.deadline)
            if config.is_authored:
                _verify(sender, context)
    except Failure:
        context.effect.applied, words = sender.applied()
        context.effect.note = f"{words}; {context.effect.note}".removesuffix("; ")
        raise
    return _reply(sender, context, connected)


def _may_pipeline_unasked(config: operations.Config, sender: ConfigSender) -> bool:
    transport = sender.modes.link.transport
    transaction = sender.modes.config.transaction_over(transport)
    if config.pipeline is not None or config.answers or (transaction and not transaction.pipeline):
        return False
    return len(sender.units) > MOST_LINES and transport not in CONSOLES


def _may_last(line: str, difference: operations.Difference) -> bool:
    """Whether an undo might not take it back, if it were sent behind a line that is refused."""
    return line in difference.unseen or bool(_LOCKS_OUT.search(line))


def _verify(sender: ConfigSender, context: OperationContext) -> None:
    """Of the lines about one thing only the last is read back, since it may have replaced the others."""
    config = sender.modes.config
    if not config.verify:
        return
    pattern = re.compile(config.verify)
    found = {
        unit: pattern.match(unit.line.strip().removeprefix(f"{config.negation} ")) for unit in sender.units
    }
    last = set({subject[0]: unit for unit, subject in found.items() if subject}.values())
    if not last or not (forecast := ConfigReader(sender.modes).forecast(sender.units, context.deadline)):
        return
    missing = [change.statement.unit for change in forecast.changes if pattern.match(change.text)]
    if lost := [unit for unit in missing if unit in last]:
        numbers = {unit.number for unit in missing}
        sender.taken = [unit for unit in sender.taken if unit.number not in numbers]
        reason = f"line {lost[0].number} {quoted(lost[0].line.strip())} was taken, but is not in force"
        if config.transaction and config.transaction.offered:
            reason += (
                f"; a commit needs 'transport: {next(iter(config.transaction.offered))}' and a transaction"
            )
        raise Failure(Kind.REJECTED, reason)


def _without_pipeline(config: operations.Config, context: OperationContext) -> Reply:
    """The author did not ask for one, so it must not be the cause of a failure."""
    context.effect.note = SENT_AGAIN
    session = context.sessions.session(context.deadline)
    return session.perform(msgspec.structs.replace(config, pipeline=False), context)


def _reply(sender: ConfigSender, context: OperationContext, connected: bool) -> Reply:
    context.effect.unsaved = sender.modes.spec.save is not None
    if connected:
        sender.modes.end_step(context)
    return Reply("\n".join(sender.said))


def _note_on_session_lines(sender: ConfigSender) -> str:
    reader = ConfigReader(sender.modes)
    numbers = [str(unit.number) for unit in sender.units if reader.is_for_the_session(unit.line)]
    if not numbers:
        return ""
    which = f"line {numbers[0]}" if len(numbers) == 1 else f"lines {', '.join(numbers[:10])}"
    return f"{which} changed only this session, and not the appliance"
