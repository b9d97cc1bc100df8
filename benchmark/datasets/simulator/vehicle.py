"""Driver, motor, drivetrain, battery and cooling, integrated by explicit Euler at 100 Hz and logged at 10 Hz.

The constants come from the Simulink model of Correia et al. 2024 where it has them; docs/path.md lists the rest.
"""

from typing import NamedTuple

import numpy as np

from benchmark.storage.compilation import compile_cached

LOG_HZ, SUBSTEPS = 10, 10
DT = 1 / (LOG_HZ * SUBSTEPS)
MASS, RADIUS, GEAR_RATIO, ROTOR_INERTIA, WHEELS_INERTIA = 1500.0, 0.327, 7.94, 0.1, 4 * 0.8
CONTROLLER_RATIO = 9.04  # the original's controller assumes another gear ratio than its drivetrain has
DRAG, ROLLING = 0.5 * 1.293 * 0.28 * 2.27, 0.01 * MASS * 9.81
CELLS_IN_SERIES, CELLS_IN_PARALLEL, CAPACITY_AS = 96, 31, 148.8 * 3600
CHARGE_PERCENT = np.array([1.0, 5, 10, 20, 30, 50, 70, 90, 100])
CELL_VOLTS = np.array([3.012, 3.223, 3.339, 3.461, 3.529, 3.638, 3.805, 3.991, 4.104])
CELL_OHMS = np.array([108.4, 89.4, 74.4, 63.3, 56.9, 47.8, 45.6, 45.6, 39.6]) / 1000
MOTOR_SPEEDS = np.array([1600, 3200, 4500, 6400, 14_400, 16_000]) * np.pi / 30
EFFICIENCY = np.array([0.867, 0.918, 0.938, 0.959, 0.959, 0.945])
REGEN_VOLTS, REGEN_FRACTION = np.array([3.9, 4.0, 4.15]), np.array([1.0, 0.8, 0.3])


class Physics(NamedTuple):
    """The parameters that a fault can change."""

    regeneration: float = 1.0
    headwind: float = 0.0
    pump_displacement: float = 1.0
    torque: float = 1.0
    radius: float = RADIUS
    reaction_s: float = 0.12


HEALTHY = Physics()
FAULTS = {
    "brakingregen": Physics(regeneration=0.0),
    "extwind": Physics(headwind=5.0),
    "pumpspeed": Physics(pump_displacement=0.9),
    "torquereq": Physics(torque=0.9),
    "wheeldiameter": Physics(radius=1.1 * RADIUS),
    "driverreaction": Physics(reaction_s=4 * HEALTHY.reaction_s),
}


@compile_cached(nogil=True)
def _clip_scalar(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@compile_cached(nogil=True)
def _interpolate_scalar(x: float, xs: np.ndarray, ys: np.ndarray) -> float:
    """np.interp for a scalar, without the array allocations of numba's implementation."""
    i = 1
    while i < len(xs) - 1 and x > xs[i]:
        i += 1
    return ys[i - 1] + (ys[i] - ys[i - 1]) * _clip_scalar((x - xs[i - 1]) / (xs[i] - xs[i - 1]), 0.0, 1.0)


@compile_cached(nogil=True)
def _compute_torque_commands(
    pedal: float, speed: float, motor_speed: float, volts: float, physics: Physics
) -> tuple[float, float]:
    """Return the commanded motor torque and the friction brake torque, in N m. `motor_speed` is in rad/s."""
    max_torque = min(450.0, 211_000 / max(motor_speed, 1.0))
    if pedal > 0:
        return pedal * max_torque * physics.torque, 0.0
    brake_demand = -4123 * pedal
    charging_limit = (
        197 * _interpolate_scalar(volts / CELLS_IN_SERIES, REGEN_VOLTS, REGEN_FRACTION) * volts / max(motor_speed, 1.0)
    )
    regen_torque = min(
        min(brake_demand / CONTROLLER_RATIO, max_torque) * _clip_scalar((speed - 5) / 4, 0.0, 1.0), charging_limit
    )
    command = -regen_torque * physics.regeneration * physics.torque
    return command, 0.5 * max(brake_demand + CONTROLLER_RATIO * command, 0.0)


@compile_cached(nogil=True)
def _solve_battery(torque: float, motor_speed: float, charge: float) -> tuple[float, float]:
    """Return the pack's current (A) and terminal voltage (V) at this motor torque (N m) and speed (rad/s)."""
    blend = _clip_scalar(abs(torque) / 32 - 1, 0.0, 1.0)
    efficiency = EFFICIENCY[0] + blend * (_interpolate_scalar(motor_speed, MOTOR_SPEEDS, EFFICIENCY) - EFFICIENCY[0])
    power = torque * motor_speed * (1 / efficiency if torque > 0 else efficiency)
    open_volts = CELLS_IN_SERIES * _interpolate_scalar(charge, CHARGE_PERCENT, CELL_VOLTS)
    ohms = CELLS_IN_SERIES * _interpolate_scalar(charge, CHARGE_PERCENT, CELL_OHMS) / CELLS_IN_PARALLEL
    current = (open_volts - np.sqrt(max(open_volts**2 - 4 * ohms * power, 0.0))) / (2 * ohms)
    return current, open_volts - ohms * current


@compile_cached(nogil=True)
def simulate_drive(
    cycle: np.ndarray,
    ambient_c: float,
    logged_charge: float,
    charge: float,
    fault: Physics,
    healthy: Physics,
    onset: int,
) -> np.ndarray:
    """Return PATH's 16 signals, of shape [len(cycle), 16], for one drive.

    Args:
        cycle: Target speeds in m/s at 10 Hz.
        ambient_c: Ambient and initial battery temperature in degrees Celsius.
        logged_charge: Initial value of the logged state of charge, in percent.
        charge: The pack's actual initial state of charge, in percent.
        fault: The parameters from row `onset` on.
        healthy: The parameters before row `onset`.
        onset: Index of the first row with the fault.
    """
    log = np.empty((len(cycle), 16), np.float32)
    charge_offset = logged_charge - charge
    speed = pedal = torque = pump = valve = pump_on = 0.0
    battery_c = coolant_c = ambient_c
    volts = CELLS_IN_SERIES * _interpolate_scalar(charge, CHARGE_PERCENT, CELL_VOLTS)
    for step in range(len(cycle)):
        physics = fault if step >= onset else healthy
        radius, slope = physics.radius, cycle[min(step + 1, len(cycle) - 1)] - cycle[step]
        inertia = MASS + (ROTOR_INERTIA * GEAR_RATIO**2 + WHEELS_INERTIA) / radius**2
        for substep in range(SUBSTEPS):
            horizon = min(physics.reaction_s, 4 / max(speed, 1e-9))
            speed_error = cycle[step] + slope * substep / SUBSTEPS - speed
            target_pedal = _clip_scalar(
                (1645 * speed_error / horizon + 2.118 * speed + 0.2845 * speed**2) / 12_556, -1.0, 1.0
            )
            motor_speed = GEAR_RATIO * speed / radius
            command, friction = _compute_torque_commands(pedal, speed, motor_speed, volts, physics)
            current, volts = _solve_battery(torque, motor_speed, charge)
            rolling = ROLLING * (np.tanh(10 * speed) if speed < 2 else 1.0)
            force = (GEAR_RATIO * torque - friction) / radius - DRAG * (speed + physics.headwind) ** 2 - rolling
            acceleration = max(force / inertia, -speed / DT)
            flow = pump * physics.pump_displacement
            transfer = flow**0.8
            exchanged_w = (50 + 2500 * transfer) * (battery_c - coolant_c)
            chilled_w = 150 * valve * transfer * (coolant_c - 0.85)
            if substep == 0:
                row, shaft = log[step], GEAR_RATIO * (torque - ROTOR_INERTIA * GEAR_RATIO * acceleration / radius)
                row[0], row[1], row[2], row[3] = motor_speed, torque, 0.55 * shaft / 2, 0.45 * shaft / 2
                row[4], row[5], row[6] = min(charge + charge_offset, 100.0), current, volts * current
                row[7] = (0.55 * shaft - 0.6 * friction) / radius - rolling / 2
                row[8] = (0.45 * shaft - 0.4 * friction) / radius - rolling / 2
                row[9], row[10], row[11], row[12] = speed / radius, speed / radius, max(pedal, 0.0), max(-pedal, 0.0)
                row[13], row[14], row[15] = battery_c, 300 * flow**3, chilled_w / 0.7
            pump_on = 1.0 if battery_c > 21 else 0.0 if battery_c < 20.1 else pump_on
            speed = max(speed + DT * acceleration, 0.0)
            pedal += DT * 2 * np.pi * (target_pedal - pedal) / physics.reaction_s
            torque += DT * (command - torque) / 0.03
            charge = min(charge - DT * 100 * current / CAPACITY_AS, 100.0)
            pump += DT * (pump_on - pump) / 20
            valve += DT * (_clip_scalar(coolant_c - 20, 0.0, 1.0) - valve) / 5
            battery_c += DT * (0.85 * current**2 - exchanged_w) / 232_000
            coolant_c += DT * (exchanged_w - chilled_w - 7.5 * (coolant_c - ambient_c)) / 50_000
    return log
