"""Asset and wealth management."""

from collections.abc import Iterator

from fire_tui.suites.casework.workflow import Step, solved, step
from fire_tui.suites.matrix.kit import require
from fire_tui.suites.matrix.lines import asset_management, wealth_management


def rebalancing(case: asset_management.RebalanceCase) -> Iterator[Step]:
    answer = solved(asset_management.solve_rebalancing, case)
    require(answer["sell"] or answer["buy"])
    yield step("pay_redemption", amount=case.payout)
    for side in ("sell", "buy"):
        for name in answer[side]:
            # With the others locked, all that moves the cash is this trade.
            sleeves = [each._replace(locked=each.id != name) for each in case.sleeves]
            cash = solved(asset_management.solve_rebalancing, case, sleeves=sleeves)["cash_after"]
            yield step("trade_class", asset_class=name, side=side, amount=abs(cash - case.cash + case.payout))


def fund_of_funds(case: asset_management.BlendCase) -> Iterator[Step]:
    answer = solved(asset_management.solve_blend, case)
    yield step("register_product", net_return=answer["net_return"], stress_loss=answer["stress_loss"])
    yield from (step("add_fund", fund=name) for name in answer["funds"])


def meeting_orders(case: wealth_management.MinutesCase) -> Iterator[Step]:
    answer = solved(wealth_management.solve_minutes, case)
    require(answer["sell"] or answer["buy"])
    for side in ("sell", "buy"):
        for fund in answer[side]:
            remarks = [remark for remark in case.remarks if remark.fund == fund]
            cash = solved(wealth_management.solve_minutes, case, remarks=remarks)["cash_after"]
            yield step("place_order", fund=fund, side=side, amount=abs(cash - case.cash))
    yield step("send_confirmation", cash_after=answer["cash_after"])


def suitability_check(case: wealth_management.SuitabilityCase) -> Iterator[Step]:
    answer = solved(wealth_management.solve_suitability, case)
    require(answer["suitable"])
    if answer["p1_fails"]:
        yield step("decline_purchase", failed_rules=answer["p1_fails"], risk_ceiling=answer["highest_risk"])
        yield step("suggest_products", products=answer["suitable"])
    else:
        yield step("send_risk_notice", product="P1", amount=case.amount)
        yield step("subscribe", product="P1", amount=case.amount)
