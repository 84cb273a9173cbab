"""Markdown tables of figures, with a label for each row."""


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(title, rows, columns=None, cell=number):
    """Each row is printed as soon as it is measured. By default the first one names the columns."""
    for index, (label, row) in enumerate(rows.items() if isinstance(rows, dict) else rows):
        if not index:
            columns = columns or list(row)
            print(f"\n### {title}\n\n| | {' | '.join(columns)} |\n|---{'|--:' * len(columns)}|")
        cells = (cell(row[column]) if column in row else "" for column in columns)
        print(f"| {label} | {' | '.join(cells)} |", flush=True)
