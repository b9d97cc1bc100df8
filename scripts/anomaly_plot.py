"""Plot each simulated fault over its control run, for docs/path.md: python scripts/anomaly_plot.py"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmark.datasets.path import CHANNELS
from benchmark.datasets.simulator.campaign import FAULT_CASES
from benchmark.datasets.simulator.cycles import generate_cycle
from benchmark.datasets.simulator.vehicle import FAULTS, HEALTHY, LOG_HZ, simulate_drive

PLOTTED_CHANNELS = {
    "brakingregen": ("battery current", "state of charge"),
    "extwind": ("motor torque", "state of charge"),
    "pumpspeed": ("cooling pump power", "refrigerator power"),
    "torquereq": ("accelerator pedal", "motor torque"),
    "wheeldiameter": ("motor speed", "motor torque"),
    "driverreaction": ("accelerator pedal", "brake pedal"),
}

cycle = generate_cycle(np.random.default_rng([1, 3]), 240)
seconds, figure = np.arange(len(cycle)) / LOG_HZ, Figure((10, 10), layout="constrained")
for (name, channels), axes_row in zip(PLOTTED_CHANNELS.items(), figure.subplots(len(FAULTS), 2, sharex=True)):
    onset = len(cycle) // 3 if (name, True) in FAULT_CASES else 0
    faulty, control = (
        simulate_drive(cycle, 25.0, 60.0, 60.0, physics, HEALTHY, onset) for physics in (FAULTS[name], HEALTHY)
    )
    for channel, axes in zip(channels, axes_row):
        axes.plot(seconds, control[:, CHANNELS.index(channel)], color="0.6", linewidth=1.6, label="control")
        axes.plot(seconds, faulty[:, CHANNELS.index(channel)], color="tab:red", linewidth=0.7, label="fault")
        axes.axvline(onset / LOG_HZ, color="black", linestyle=":", label="fault onset")
        axes.set_title(f"{name}: {channel}", loc="left", fontsize=10)
figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
figure.supxlabel("seconds (simulated, before noise is added)", fontsize=10)
figure.savefig(Path(__file__).parents[1] / "docs" / "anomalies.png", dpi=90)
