import numpy as np
import pytest


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes to a file in a scratch folder."""

    def save(content, name="record.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture(scope="session")
def axes():
    """500 samples of x, y and z, with four decimals."""
    return (np.random.default_rng(0).normal(size=(3, 500)) + np.array([[0], [0], [9.81]])).round(4)


@pytest.fixture(scope="session")
def table(axes):
    """Formats `axes` at 200 Hz. A row may use i, t, ms, x, y, z, and the parts of a clock: minute, second."""

    def table(header, row, end="\n"):
        lines = [header] if header else []
        for i, (x, y, z) in enumerate(axes.T):
            minute, second = divmod(59 + i / 200, 60)
            fields = {
                "i": i,
                "t": i / 200,
                "ms": 5 * i,
                "us": 5000 * i,
                "minute": int(minute),
                "second": second,
            }
            norm = np.sqrt(x * x + y * y + z * z)
            lines.append(row.format(x=x, y=y, z=z, norm=norm, other=np.cos(i), **fields))
        return end.join(lines) + end

    return table
