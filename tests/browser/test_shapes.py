"""How the page's modules read results of many shapes, run in the browser without a turn each."""

PLAN = """async results => {
    const {columnsOf} = await import("/static/js/chat/columns.js");
    const {planChart} = await import("/static/js/chat/chart-plan.js");
    return results.map(result => {
        const plan = planChart(columnsOf(result), result.query, result.chart);
        return plan && [plan.type, plan.points.map(p => p.label), plan.series.map(s => s.label)];
    });
}"""
GROUPED = {"pipeline": [{"$group": {"_id": "$kind"}}]}


def table(header, *rows, query=GROUPED, **chart):
    records = [dict(zip(header.split(), row, strict=True)) for row in rows]
    return {"rows": records, "query": query, "chart": chart or None}


def day(text):
    return {"$date": f"{text}T00:00:00Z"}


SHAPES = {
    "years in time order": (
        table("year n", (2025, 1), (2023, 2), (2024, 3)),
        ["line", ["2023", "2024", "2025"], ["N"]],
    ),
    "dates that are months": (
        table("at n", *((day(f"2025-0{month}-01"), month) for month in (1, 2, 4))),
        ["line", ["Jan 2025", "Feb 2025", "Apr 2025"], ["N"]],
    ),
    "two periods are compared as bars": (
        table("quarter n", ("2025-Q1", 1), ("2025-Q2", 2)),
        ["bar", ["2025-Q1", "2025-Q2"], ["N"]],
    ),
    "decimals, and a group with no name": (
        table("_id sum", ("a", {"$numberDecimal": "0.10"}), (None, {"$numberDecimal": "0.20"})),
        ["bar", ["a", "(none)"], ["Sum"]],
    ),
    "names rather than ids": (
        table("product_id name units", (7, "Tea", 5), (8, "Jam", 4)),
        ["bar", ["Tea", "Jam"], ["Units"]],
    ),
    "like measures share an axis": (
        table("shop sold returned", ("a", 9, 4), ("b", 7, 3)),
        ["bar", ["a", "b"], ["Sold", "Returned"]],
    ),
    "unlike measures do not": (
        table("shop revenue orders", ("a", 9000, 4), ("b", 7000, 3)),
        ["bar", ["a", "b"], ["Revenue"]],
    ),
    "a loss is no slice of a pie": (
        table("shop profit", ("a", 5), ("b", -2), type="pie"),
        ["bar", ["a", "b"], ["Profit"]],
    ),
    "a scatter on request": (
        table("price sold", (1, 5), (2, 3), type="scatter"),
        ["scatter", ["1", "2"], ["Sold"]],
    ),
    "rows that share a mark are not added up": (table("shop n", ("a", 1), ("a", 2)), None),
    "a list of records": (table("name city age", ("a", "x", 1), ("b", "y", 2), query={}), None),
    "ids are not amounts": (table("name customer_id", ("a", 1), ("b", 2)), None),
    "too many bars": (table("name n", *((f"n{n}", n) for n in range(60))), None),
    "no chart on request": (table("shop n", ("a", 1), ("b", 2), type="table"), None),
}


async def test_each_shape_gets_an_honest_chart_or_none(chat):
    plans = await chat.page.evaluate(PLAN, [result for result, _ in SHAPES.values()])
    assert dict(zip(SHAPES, plans, strict=True)) == {n: plan for n, (_, plan) in SHAPES.items()}
