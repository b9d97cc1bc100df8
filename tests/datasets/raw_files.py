"""Generated files in the raw formats of the datasets that cannot be shipped or downloaded."""

from zipfile import ZipFile

import numpy as np
import pandas as pd

from benchmark.datasets import damadics, swat, wadi
from benchmark.datasets.tsb_ad import FILE_NAME

SWAT_EVENTS = (
    "1754-2693 3068-3510 4920-5302 6459-6848 7255-7450 7705-8133 11410-12373 15380-16100 73800-74520 90685-90917 "
    "92140-92570 93445-93720 103092-103808 115843-116101 116143-116537 117000-117720 132918-133380 142954-143650 "
    "172268-172588 172910-173521 198296-199740 227828-263727 279120-279240 280060-281230 302653-303019 347679-348279 "
    "361191-361634 371479-371579 371855-372335 389680-390219 436541-437009 437417-437697 438147-438547 438621-438917 "
    "443501-445190"
)


def pad_channel_names(names, count):
    return [*(named := sorted(set(" ".join(names).split()))), *(f"X{index}" for index in range(count - len(named)))]


SWAT_CHANNELS, WADI_CHANNELS = (
    pad_channel_names(swat.CAUSES, 51),
    pad_channel_names([attack[2] for attack in wadi.ATTACKS], 123),
)


def generate_swat_rows(row_count, has_attacks=False):
    """Yield the title, the header and the data rows. The first channel is the row index."""
    labels = np.full(row_count, "Normal", object)
    for event in SWAT_EVENTS.split() if has_attacks else ():
        first, last = map(int, event.split("-"))
        labels[first : last + 1] = "Attack"
        labels[first : first + 1] = "A ttack"
    yield ["", "P1", *[""] * 51]
    yield [" Timestamp", *(f" {name}" for name in SWAT_CHANNELS), "Normal/Attack"]
    for row, label in enumerate(labels):
        yield [" 28/12/2015 10:00:00 AM", str(row), "124.3135", *["1"] * 49, label]


def write_swat(root, train_rows, test_rows, separator=",", decimal="."):
    root.mkdir(parents=True)
    for name, rows in (
        ("Normal_v1", generate_swat_rows(train_rows)),
        ("Attack_v0", generate_swat_rows(test_rows, has_attacks=True)),
    ):
        lines = (separator.join(row).replace(".", decimal) + "\n" for row in rows)
        with (root / f"SWaT_Dataset_{name}.csv").open("w") as file:
            file.writelines(lines)


def write_wadi(root, release, train_rows):
    names = [*WADI_CHANNELS, "2_LS_001_AL", "2_LS_002_AL", "2_P_001_STATUS", "2_P_002_STATUS"]
    prefix = "\\\\WIN-25J4RO10SBF\\LOG_DATA\\SUTD_WADI\\LOG_DATA\\" if release == "A1" else ""
    header, constant_cells = ",".join(prefix + name for name in names), "1," * 121 + ",,,"

    def format_line(row, end=""):
        return f"{row + 1},10/9/2017,7:25:00.000 PM,{row},{'' if row == 5 else 0.5},{constant_cells}{end}\n"

    root.mkdir(parents=True)
    with (
        (root / wadi.FILE_NAMES[release][0]).open("w") as train,
        (root / wadi.FILE_NAMES[release][1]).open("w") as test,
    ):
        if release == "A1":
            train.write(
                f"Created: 10/9/2017\nNumber of rows: 1.2096E+6\nInterval: 1 seconds\n\nRow,Date,Time,{header}\n"
            )
            train.writelines(map(format_line, range(train_rows)))
            test.writelines([f"Row,Date,Time,{header}\n", *map(format_line, range(172_801))])
            return
        train.writelines(
            [f"Row,Date,Time,{header}\n", *(format_line(row + 264_000 * (row >= 300)) for row in range(train_rows))]
        )
        test.write(
            ",".join(map(str, range(131))) + f'\nRow ,Date ,Time,{header},"Attack LABLE (1:No Attack, -1:Attack)"\n'
        )
        attack_rows = {row for first, last, _ in wadi.ATTACKS for row in range(first + 2, last + 3)}
        test.writelines(
            [
                *(format_line(row, ",-1" if row in attack_rows else ",1") for row in range(172_801)),
                ("," * 130 + "\n") * 2,
            ]
        )


def write_damadics(root):
    """Channel 0 is the day and channel 1 the second."""
    root.mkdir(parents=True)
    days = [*damadics.TRAINING_DAYS, *damadics.FAULTS]
    for index, name in enumerate(damadics.ARCHIVES):
        with ZipFile(root / name, "w") as archive:
            for day in days[index::4]:
                text = "".join(f"{second}\t{day}\t{second}\tNaN" + "\t1" * 29 + "\n" for second in range(86_400))
                archive.writestr(f"Lublin_all_data/{day:02}112001.txt", text)


def write_tsb_ad_file(directory, name):
    """Write simulated rows with a period of 25: the training rows that `name` states, then 300 with one anomaly."""
    rows = np.arange(-int(FILE_NAME.fullmatch(name)["training_rows"]), 300)[:, None]
    labels = (rows >= 100) & (rows < 120)
    noise = np.random.default_rng(int(name[:3])).normal(0, 0.05 + labels, (len(rows), 3))
    frame = pd.DataFrame(np.sin(2 * np.pi * rows / 25 + [0, 1, 2]) + noise).assign(Label=labels[:, 0].astype(int))
    directory.mkdir(parents=True, exist_ok=True)
    frame.to_csv(directory / f"{name}.csv", index=False)
