"""Bridges and the vehicles that cross them, in SI units. Vary one with `dataclasses.replace`."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Vehicle:
    """A half-car: a body that bounces and pitches on two like axles."""

    body_mass: float
    pitch_inertia: float
    axle_mass: float
    suspension_stiffness: float
    suspension_damping: float
    tyre_stiffness: float
    tyre_damping: float
    wheelbase: float
    contact_length: float  # the tyre smooths out bumps shorter than this
    motor_force: float  # rms, on each axle


@dataclass(frozen=True)
class Site:
    """A continuous beam on pinned supports, a vehicle, and how its axles are recorded."""

    spans: tuple[float, ...]
    stiffness: float  # EI at 20 C
    softening: float  # share of EI lost for each degree C
    line_mass: float
    damping: float  # ratio, in every mode
    roughness: float  # displacement PSD of the surface at 0.1 cycles/m
    ambient_force: float  # rms, on the deck
    vehicle: Vehicle
    speed: float
    speed_sd: float  # from pass to pass
    fs: float
    substeps: int  # time steps for each sample
    noise: float  # rms, of the accelerometers


# The steel beam (first mode 30.8 Hz) and heavy model car of Li, Lin and Zhang. They give no suspension,
# tyre, surface or ambient values: these make their recipe score about as it does in their Table 4.
LAB = Site(
    spans=(2.85, 2.85),
    stiffness=210e9 * 5.0e-6,
    softening=4e-4,
    line_mass=41.44,
    damping=0.005,
    roughness=1e-9,
    ambient_force=3.0,
    vehicle=Vehicle(
        body_mass=8.66,
        pitch_inertia=0.12,
        axle_mass=0.4,
        suspension_stiffness=6e3,
        suspension_damping=25.0,
        tyre_stiffness=2e5,
        tyre_damping=20.0,
        wheelbase=0.26,
        contact_length=0.002,
        motor_force=0.05,
    ),
    speed=0.908,
    speed_sd=0.048,
    fs=10_000,
    substeps=1,
    noise=0.01,
)

# The same car without its 5.157 kg of ballast.
LAB_LIGHT_CAR = replace(LAB, vehicle=replace(LAB.vehicle, body_mass=3.505, pitch_inertia=0.049))

# A 25 m concrete span (4.1 Hz) with an ISO 8608 class A surface, under an 18 t lorry.
ROAD = Site(
    spans=(25.0,),
    stiffness=35e9 * 1.39,
    softening=3.6e-3,
    line_mass=18_358,
    damping=0.02,
    roughness=16e-6,
    ambient_force=2e3,
    vehicle=Vehicle(
        body_mass=16_000,
        pitch_inertia=9e4,
        axle_mass=900,
        suspension_stiffness=7e5,
        suspension_damping=1.5e4,
        tyre_stiffness=2.6e6,
        tyre_damping=1e3,
        wheelbase=5.0,
        contact_length=0.25,
        motor_force=40.0,
    ),
    speed=15.0,
    speed_sd=0.75,
    fs=500,
    substeps=4,
    noise=0.01,
)

# A steel footbridge of three unequal spans, under an 88 kg inspection cart at walking pace.
FOOTBRIDGE = Site(
    spans=(7.0, 9.0, 7.0),
    stiffness=210e9 * 1.2e-4,
    softening=4e-4,
    line_mass=250.0,
    damping=0.006,
    roughness=1e-7,
    ambient_force=30.0,
    vehicle=Vehicle(
        body_mass=80.0,
        pitch_inertia=12.0,
        axle_mass=4.0,
        suspension_stiffness=2e4,
        suspension_damping=200.0,
        tyre_stiffness=4e5,
        tyre_damping=80.0,
        wheelbase=1.0,
        contact_length=0.01,
        motor_force=0.5,
    ),
    speed=1.5,
    speed_sd=0.08,
    fs=2_000,
    substeps=2,
    noise=0.01,
)
