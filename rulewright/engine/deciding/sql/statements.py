"""Named steps put together, in the way that suits each engine: as one expression, or as a whole SELECT."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

from rulewright.engine.deciding.sql.dialects import DIALECTS, Dialect
from rulewright.engine.deciding.sql.outputs import SUFFIXES, added_columns, answer_columns, leaf_values, literals
from rulewright.engine.deciding.sql.steps import Step, Steps
from rulewright.engine.deciding.sql.structured import Structured, find_sources
from rulewright.engine.deciding.sql.syntax import comment, finished, indent, join, listed, select, when
from rulewright.engine.deciding.sql.translate import Given, Translation
from rulewright.engine.snapshot import Layout, Snapshot
from rulewright.errors import DataError, did_you_mean
from rulewright.grammar.text.printer import identifier
from rulewright.records.names import kept_names
from rulewright.spelling import Setting

PARTS = (*SUFFIXES, "problem")
# In a CASE, DuckDB reads a struct's field several times as slowly as a column. So where rules read each input this
# often, the expression holds them twice: on the columns themselves for tidy rows, and on a struct for the others.
MANY_READS = 6

# PostgreSQL compiles a query that it expects to be costly (JIT), which for long rules takes far longer than running it,
# and no query can turn that off. But the planner charges a LIMIT only for its share of the rows. So the last step has
# its row a million times, and one is taken. The others are never made, and the estimate is near that of a plain scan.
COPIES = "GENERATE_SERIES(1, 1000000)"
COPIES_COMMENT = "Only the first rw_copy is ever made. This keeps the planned cost low, so that no time is lost to JIT."


def to_sql(
    snapshot: Snapshot,
    decision: str | None = None,
    dialect: str = "duckdb",
    *,
    part: str = "value",
    table: str | None = None,
    columns: Iterable[str] | None = None,
) -> str:
    """See `Engine.to_sql`."""
    dialect = str(dialect).lower()
    if dialect == "postgres":
        dialect = "postgresql"
    for what, word, known in (("dialect", dialect, DIALECTS), ("part", part, PARTS)):
        if word not in known:
            raise DataError(f'There is no {what} "{word}".{did_you_mean(word, known)} They are {", ".join(known)}.')
    if isinstance(columns, str):
        raise DataError(f"{Setting('columns')} takes a list of names, not one text.")
    given = None if columns is None else [str(name) for name in columns]
    if table is None:
        wanted = snapshot.pick(decision)
        if len(wanted) > 1 and snapshot.rulebook.decisions:
            wanted = (snapshot.rulebook.decision(decision).name,)
        if len(wanted) > 1:
            raise DataError(f"An expression gives one value. Name one of {', '.join(map(identifier, wanted))}.")
        return finished(_expression(snapshot.layout(wanted), DIALECTS[dialect], part, given))
    if part != "value":
        raise DataError(f"With {Setting('table')}, every part is a column. Leave out part=.")  # It has no flag.
    layout = snapshot.layout(snapshot.pick(decision))
    return finished(_statement(layout, DIALECTS[dialect], _name_parts(table), given))


def struct(step: Step) -> str:
    """A step's values as a struct of Spark."""
    return "NAMED_STRUCT(\n" + indent(",\n".join(f"'{name}', {value}" for name, value in step.values.items())) + "\n)"


def _expression(layout: Layout, dialect: Dialect, part: str, columns: Sequence[str] | None) -> str:
    plan = layout.plan
    sources = find_sources(columns, list(plan.inputs))
    steps = Steps(
        columns or plan.inputs, as_structs=dialect.name == "spark", in_record=dialect.name in ("duckdb", "spark")
    )
    sql = Translation(plan, dialect, steps, sources)
    is_plain = layout.wanted[0] in layout.choices and not plan.faults
    if not is_plain:
        body = _column(layout, sql, part)
    elif part == "problem":
        body = sql.problem()
    else:
        body = when(sql.are_valid(list(plan.inputs)), _part(layout, sql, part))
    if dialect.name in ("postgresql", "sqlite"):
        body = steps.name("result", body)
    _check_size(dialect, steps)
    # DuckDB and Spark run a subquery as a join, which is slow and loses the order of rows. So lambdas name values.
    if dialect.name == "duckdb":
        for_any_row = _through_lambdas(steps, body)
        can_cast = not any(isinstance(each, Structured) or each.unreadable for each in sql.inputs.values())
        reads_often = for_any_row.count(f"{steps.record}.") >= MANY_READS * len(plan.inputs)
        if part == "problem" or not (is_plain and can_cast and reads_often):
            return for_any_row
        casting = Translation(plan, dialect, Steps(columns or plan.inputs, in_record=True), sources, in_place=True)
        return when(casting.are_tidy(), _through_lambdas(casting.steps, _part(layout, casting, part)), for_any_row)
    if dialect.name == "spark":
        return _through_a_map(steps, body)
    return "(\n" + indent(_for_one_record(dialect, steps, [body])) + "\n)"


def _column(layout: Layout, sql: Translation, part: str) -> str:
    """Add all the steps, and give one of the columns that a SELECT would have."""
    name = layout.wanted[0]
    columns, problem = answer_columns(layout, sql, probabilities=False)
    by_suffix = {column.suffix: column.sql for column in columns}
    if part == "problem":
        return problem
    if SUFFIXES[part] in by_suffix:
        return by_suffix[SUFFIXES[part]]
    if part != "value":
        raise DataError(f"{identifier(name)} is not a decision, so it has no {part}.")
    outputs = ", ".join(identifier(f"{name}_{output}") for output in layout.plan.answers[name].values)
    raise DataError(f"{identifier(name)} has several outputs. Name one of {outputs}, or give {Setting('table')}.")


def _part(layout: Layout, sql: Translation, part: str) -> str:
    """Add the steps that the one wanted decision reads, and give its value, rule or confidence."""
    choice = layout.choices[layout.wanted[0]]
    for step in layout.plan.steps.values():
        if step is not choice:
            sql.add(step)
    values = literals(sql.dialect, leaf_values(choice.leaves, part))
    if part == "confidence" and choice.chances:
        chances = sql.chances(choice)
        values = [chances[leaf.outcome] for leaf in choice.leaves]
    sql.steps.begin(f"decision {choice.name}", "")
    return sql.choose(choice, lambda index: Given(values[index]))


def _through_lambdas(steps: Steps, body: str) -> str:
    """A list of one struct, to which each step adds. DuckDB would take exponential time over lambdas in lambdas."""
    calls: list[str] = []
    for step in steps.steps:
        fields = indent(",\n".join(f"{name} := {value}" for name, value in step.values.items()))
        if calls:
            calls.append(f".LIST_TRANSFORM(LAMBDA {steps.record}: STRUCT_INSERT({steps.record},\n{fields}\n))")
        else:
            calls.append(f"([STRUCT_PACK(\n{fields}\n)])")
    return f"{''.join(calls)}.LIST_TRANSFORM(LAMBDA {steps.record}:\n{indent(body)}\n)[1]" if calls else body


def _through_a_map(steps: Steps, body: str) -> str:
    """A map of one struct, to which each step adds. Spark too would take exponential time over lambdas in lambdas.

    It would compile all of a list's `transform` into one method, and run out of memory on long rules.
    """
    held: list[str] = []
    chain = ""
    for step in steps.steps:
        record = f"NAMED_STRUCT({''.join(held)}'{step.name}', {struct(step)})"
        chain = f"TRANSFORM_VALUES({chain}, (_, {steps.record}) ->\n{record})" if held else f"MAP(0, {record})"
        held.append(f"'{step.name}', {steps.record}.{step.name}, ")
    return f"TRANSFORM_VALUES({chain}, (_, {steps.record}) ->\n{body})[0]" if held else body


def _statement(layout: Layout, dialect: Dialect, table: Sequence[str], columns: Sequence[str] | None) -> str:
    plan = layout.plan
    sources = find_sources(columns, list(plan.inputs))
    steps = Steps([*table, *(columns or plan.inputs)], as_structs=dialect.name == "spark")
    added = added_columns(layout, Translation(plan, dialect, steps, sources), scores=True, probabilities=True)
    _check_size(dialect, steps, len(added) + len(columns or plan.inputs))

    source, own = ".".join(map(dialect.column, table)), dialect.column(table[-1])
    outputs = [f"{value} AS {dialect.column(name)}" for name, value in added.items()]
    decided = steps.free("decided")
    names = ", ".join(map(identifier, layout.wanted))
    title = comment(f"Written by Rulewright for {dialect.name}: each row of {'.'.join(table)}, with {names} decided.")
    if dialect.name == "postgresql":
        # LATERAL leaves the table to the planner, so a filter or a join on this query still uses its indexes.
        kept = _kept(dialect, columns, added, f"{own}.") or [f"{own}.*"]
        lateral = f"CROSS JOIN LATERAL (\n{indent(_for_one_record(dialect, steps, outputs))}\n) AS {decided}"
        return f"{title}\n{select([*kept, f'{decided}.*'], f'FROM {source}', lateral)}"
    if columns is not None:
        queries, last = _queries(dialect, steps, source)
        return "\n".join([title, *queries, select([*_kept(dialect, columns, added), *outputs], f"FROM {last}")])
    if dialect.name == "sqlite":
        return f"{title}\n{_joined_back(dialect, steps, source, own, list(sources), added, decided)}"
    queries, last = _queries(dialect, steps, source)
    if dialect.name == "spark":
        star = f"* EXCEPT ({listed([step.name for step in steps.steps])})"
    else:  # DuckDB passes over a name that the table does not have.
        working = [name for step in steps.steps for name in step.values]
        renames = [f"{dialect.column(a)} AS {dialect.column(b)}" for a, b in zip(added, kept_names(list(added), added))]
        star = f"* EXCLUDE ({listed(working)}) RENAME ({listed(renames)})"
    return "\n".join([title, *queries, select([star, *outputs], f"FROM {last}")])


def _joined_back(
    dialect: Dialect, steps: Steps, source: str, own: str, read: Sequence[str], added: Mapping[str, str], decided: str
) -> str:
    """For SQLite, which has no LATERAL and cannot drop a column from `*`. Not every table or view has a rowid."""
    keys = [dialect.column(name) for name in read]
    cells = [f"{key} COLLATE BINARY AS {key}" for key in keys] or ["1"]
    queries, last = _queries(dialect, steps, f"(SELECT DISTINCT {listed(cells)} FROM {source})")
    outputs = [f"{value} AS {dialect.column(name)}" for name, value in added.items()]
    results = select([*keys, *outputs], f"FROM {last}", dialect.fence)
    same = join("AND", [f"{decided}.{key} IS {own}.{key}" for key in keys], bare=True)
    # The new names are left unqualified, so that SQLite refuses a table that already has one of them.
    final = select(
        [f"{own}.*", *(f"{dialect.column(name)} AS {dialect.column(name)}" for name in added)],
        f"FROM {source}",
        comment("Each distinct record was decided once."),
        f"LEFT JOIN (\n{indent(results)}\n) AS {decided} ON {same}",
    )
    return "\n".join([*queries, final])


def _for_one_record(dialect: Dialect, steps: Steps, results: Sequence[str]) -> str:
    """A subquery that gives one row, from the columns of the query around it."""
    limit = []
    if dialect.name == "postgresql":
        steps.steps[-1].values[steps.free("rw copy")] = COPIES
        limit = [comment(COPIES_COMMENT), "LIMIT 1"]
    queries, last = _queries(dialect, steps, None)
    return "\n".join([*queries, select(results, f"FROM {last}", *limit)])


def _queries(dialect: Dialect, steps: Steps, source: str | None) -> tuple[list[str], str | None]:
    """A WITH clause, and the name of its last query."""
    queries = []
    for step in steps.steps:
        values = {step.name: struct(step)} if steps.as_structs else step.values
        columns = [f"{value} AS {name}" for name, value in values.items()]
        if source is None:
            body = select(columns, dialect.fence)
        else:
            body = select(["*", *columns], f"FROM {source}", dialect.fence)
        about = comment(step.comment) + "\n" if step.comment else ""
        queries.append(f"{about}{step.name} AS (\n{indent(body)}\n)")
        source = step.name
    return ["WITH", ",\n".join(queries)], source


def _kept(dialect: Dialect, columns: Sequence[str] | None, added: Mapping[str, str], prefix: str = "") -> list[str]:
    """The table's own columns, if they are known. One that has a new one's name is kept as NAME_given."""
    kept = []
    for column, name in zip(columns or (), kept_names(columns or (), added)):
        kept.append(prefix + dialect.column(column) + (f" AS {dialect.column(name)}" if name != column else ""))
    return kept


def _check_size(dialect: Dialect, steps: Steps, other_columns: int = 0) -> None:
    columns = other_columns + sum(len(step.values) for step in steps.steps)
    if columns > dialect.most_columns:
        raise dialect.refuse(f"these rules need {columns:,} columns, and it takes {dialect.most_columns:,}")
    if len(steps.steps) > dialect.most_steps:
        raise dialect.refuse(f"these rules need {len(steps.steps):,} steps, and it takes {dialect.most_steps:,}")


def _name_parts(table: object) -> list[str]:
    """The names in `schema.table`. One in double quotes or backticks may hold full stops."""
    part = r'"[^"]+"|`[^`]+`|[^."`]+'
    if not isinstance(table, str) or not re.fullmatch(rf"(?:{part})(?:\.(?:{part}))*", table):
        raise DataError(f"{Setting('table')} takes a table's name, such as applicants or loans.applicants.")
    return [name.strip('"`') for name in re.findall(part, table)]
