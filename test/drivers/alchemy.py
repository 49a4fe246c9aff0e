"""test/t/612_drivers.pl puts the guide's lines in place of GUIDE."""

import json  # noqa: F401

from sqlalchemy import create_engine, func, select, text

engine = create_engine("postgresql+psycopg2://", future=True)
# GUIDE

with engine.begin() as connection:
    connection.execute(select(func.stock.place_order("keyword", "MUG", shop="acme")))

with engine.connect() as connection:
    call = text("SELECT outcome FROM stock.place_order('uncommitted', 'MUG')")
    print("uncommitted:", connection.execute(call).scalar())

print("parameter seen:", "lines" in text(":lines::jsonb").compile().params)
