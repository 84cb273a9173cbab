"""Markdown tables of figures, with a label for each row."""


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(title, rows, columns=None, cell=number):
    rows = dict(rows)
    columns = columns or list(next(iter(rows.values())))
    print(f"\n### {title}\n\n| | {' | '.join(columns)} |\n|---{'|--:' * len(columns)}|")
    for label, row in rows.items():
        cells = (cell(row[column]) if column in row else "" for column in columns)
        print(f"| {label} | {' | '.join(cells)} |", flush=True)
