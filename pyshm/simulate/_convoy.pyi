from numpy.typing import NDArray

def drive(
    vehicles: NDArray,
    places: NDArray,
    roads: NDArray,
    shaking: NDArray,
    dt: float,
    shapes: NDArray,
    shaken: NDArray,
    omega: NDArray,
    transition: NDArray,
    length: float,
) -> NDArray:
    """The first vehicle's accelerations, (4, steps): its front and rear axle, its bounce and its pitch.

    A row of `vehicles` holds the fields of a `Car`. `places` is (vehicles, steps), of the front axles, and
    `roads` is (vehicles, 2, steps), the heights under both axles. `shaking` is (3, steps): forces on the
    front of the first vehicle's body, on each of its axles, and on the deck where its shapes are `shaken`.
    `shapes` is (points along the deck, modes). In one step, `transition`, (2, 2, modes), multiplies each
    mode's distance from its static deflection, and its speed.
    """
