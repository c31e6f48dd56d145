"""A pipeline that turns orders into invoices, and the routes that let it succeed."""

from tests.support.server import Reply

TOKEN = "tok-5f1c9a7e33d2"
ORDERS = [{"id": f"ORD-{n}", "total": 19.9, "email": f"c{n}@example.com"} for n in (1, 2, 3)]
PIPELINE = """
    steps:
      - id: fetch
        http:
          url: "{{ vars.api }}/orders"
          auth: {bearer: "{{ secrets.SHOP_TOKEN }}"}
          items: "{{ body.orders }}"
      - id: shape
        map: {id: "{{ item.id }}", total: "{{ item.total }}"}
      - id: push
        http:
          method: POST
          url: "{{ vars.api }}/invoices"
          json: "{{ item }}"
"""


def open_shop(engine, orders=ORDERS):
    (engine.home.secrets / "production.env").write_text(f"SHOP_TOKEN={TOKEN}\n")
    engine.server.routes |= {"/orders": {"orders": orders}, "/invoices": Reply({"invoice": 7}, 201)}


def refusing(order, reply):
    return lambda request: reply if request.json["id"] == order else Reply({"invoice": 7}, 201)


async def after_a_good_run(engine, routes, edited=PIPELINE):
    open_shop(engine)
    assert (await engine.run(PIPELINE)).status == "success"
    engine.server.routes |= routes
    return await engine.run(edited)
