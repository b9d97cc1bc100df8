import numpy as np
import pytest

from benchmark.datasets.path import parse_label
from benchmark.datasets.simulator import vehicle
from benchmark.datasets.simulator.campaign import simulate_campaign
from benchmark.datasets.simulator.cycles import generate_cycle
from benchmark.datasets.simulator.vehicle import FAULTS, HEALTHY

CYCLE = generate_cycle(np.random.default_rng(3), 900)
MOTOR_SPEED, TORQUE, CHARGE, CURRENT, POWER, WHEEL = 0, 1, 4, 5, 6, 9
ACCELERATOR, TEMPERATURE, PUMP, CHILLER = 11, 13, 14, 15


def simulate_run(fault=HEALTHY, onset=0, ambient_c=25.0):
    return vehicle.simulate_drive(CYCLE, ambient_c, 70.0, 70.0, fault, HEALTHY, onset).astype(float)


@pytest.fixture(scope="module")
def control():
    return simulate_run()


def integrate_over_time(rates):
    return rates.sum() / vehicle.LOG_HZ


def test_the_vehicle_tracks_its_cycle(control):
    assert np.abs(control[:, WHEEL] * vehicle.RADIUS - CYCLE).max() < 0.7


def test_motor_work_equals_drag_rolling_and_brake_losses(control):
    speed, shaft = control[:, WHEEL] * vehicle.RADIUS, 2 * (control[:, 2] + control[:, 3])
    brakes_and_rolling = shaft / vehicle.RADIUS - control[:, 7] - control[:, 8]
    dissipated = integrate_over_time((vehicle.DRAG * speed**2 + brakes_and_rolling) * speed)
    assert integrate_over_time(control[:, MOTOR_SPEED] * control[:, TORQUE]) == pytest.approx(dissipated, rel=0.005)


def test_battery_energy_matches_motor_work_and_efficiency(control):
    mechanical = control[:, MOTOR_SPEED] * control[:, TORQUE]
    driving, generating = mechanical > 100, mechanical < -100
    for efficiency in (
        mechanical[driving] / control[driving, POWER],
        control[generating, POWER] / mechanical[generating],
    ):
        assert efficiency.min() > 0.866 and efficiency.max() < 0.96
    assert control[0, CHARGE] - control[-1, CHARGE] == pytest.approx(
        integrate_over_time(control[:, CURRENT]) / 3600 / 1.488, rel=0.005
    )
    assert (
        8 < integrate_over_time(control[:, POWER]) / 3.6e6 / (integrate_over_time(CYCLE) / 1e5) < 22
    )  # kWh per 100 km


def test_uncooled_battery_retains_its_heat():
    cold = simulate_run(ambient_c=10.0)
    stored_heat, generated_heat = (
        232_000 * (cold[-1, TEMPERATURE] - 10),
        integrate_over_time(0.85 * cold[:, CURRENT] ** 2),
    )
    assert not cold[:, [PUMP, CHILLER]].any() and 0.85 * generated_heat < stored_heat < generated_heat


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_changes_nothing_before_its_start(name, control):
    faulty = simulate_run(FAULTS[name], onset=1000)
    assert np.array_equal(faulty[:1000], control[:1000]) and not np.array_equal(faulty[1000:], control[1000:])


def test_each_fault_changes_the_expected_channels(control):
    def compute_ratio(name, channel):
        return runs[name][:, channel].sum() / control[:, channel].sum()

    runs = {name: simulate_run(fault) for name, fault in FAULTS.items()}
    assert (
        runs["brakingregen"][:, TORQUE].min() == 0 > control[:, TORQUE].min()
        and compute_ratio("brakingregen", POWER) > 1.02
    )
    assert compute_ratio("extwind", POWER) > 1.1 and compute_ratio("extwind", ACCELERATOR) > 1.05
    assert (
        compute_ratio("pumpspeed", PUMP) == pytest.approx(0.9**3, rel=0.02) and compute_ratio("pumpspeed", POWER) == 1
    )
    assert compute_ratio("torquereq", ACCELERATOR) == pytest.approx(1 / 0.9, rel=0.01)
    assert compute_ratio("wheeldiameter", WHEEL) == pytest.approx(1 / 1.1, rel=0.01)
    speed_errors = [np.abs(log[:, WHEEL] * vehicle.RADIUS - CYCLE).mean() for log in (control, runs["driverreaction"])]
    assert speed_errors[1] > 1.5 * speed_errors[0]


def test_a_campaign_pairs_faults_with_controls_and_tests_each_run_once():
    campaign = simulate_campaign({"A": CYCLE[:2000], "B": CYCLE[:2500]}, 6, 10, seed=0)
    onsets = [parse_label(name, 1)[1] for name, _ in campaign.anomalous]
    assert 0 in onsets and max(onsets) > 0
    for onset, (_, faulty), (name, control) in zip(onsets, campaign.anomalous, campaign.control):
        assert np.array_equal(faulty[:onset], control[:onset]) and np.abs(faulty - control).mean() > 0.9
        assert parse_label(name) == ("normal", None)
    assert all((log.std(0) > 0).all() for _, log in campaign.normal)
    run_names = sorted(name for name, _ in campaign.normal + campaign.anomalous)
    assert sorted(name for _, test in campaign.split_into_folds(1) for name, _ in test) == run_names
    assert all(sorted(name for name, _ in train + test) == run_names for train, test in campaign.split_into_folds(1))
