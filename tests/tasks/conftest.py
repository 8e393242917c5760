import pytest

from core.tasks import ReadOptions, read_task


@pytest.fixture
def read(tmp_path_factory):
    """Read text or bytes as a file without an extension, or a dict of those as a folder."""

    def write_and_read(content, **options):
        root = tmp_path_factory.mktemp("files") / "task"
        for name, data in (content if isinstance(content, dict) else {"": content}).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return read_task(root, ReadOptions(**options))

    return write_and_read


@pytest.fixture
def rows():
    """Forty texts with their labels, and no separator or quotation mark in any."""
    return [(f"Film number {n} was {('dull', 'lovely')[n % 2]} to watch.", ("neg", "pos")[n % 2]) for n in range(40)]


@pytest.fixture
def tsv():
    return lambda rows, header="text\tlabel": "".join(
        f"{line}\n" for line in [*filter(None, [header]), *("\t".join(map(str, row)) for row in rows)]
    )


@pytest.fixture
def content():
    """A reading's rows as plain tuples, without their splits."""
    return lambda reading: list(reading.task.rows.drop(columns="split").itertuples(index=False, name=None))


@pytest.fixture
def kinds():
    """The kinds of a reading's warnings."""
    return lambda reading: {warning.kind for warning in reading.warnings}
