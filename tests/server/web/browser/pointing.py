"""Points at a chart as a hand does. One move alone is lost if the chart is being drawn or shifted just then."""

from tests.rig.waiting import wait_until


def point_at(target, **position):
    """Moves onto the target until a tooltip shows."""
    page = target.page

    def shows_a_tooltip():
        page.mouse.move(0, 0)  # plotly reports a point only when it is not the last one
        target.hover(position=position or None, force=True)
        page.wait_for_timeout(100)  # plotly delays a move by up to 50 ms
        return page.locator(".tip:visible, .hovertext").count()

    wait_until(shows_a_tooltip, "a tooltip")
