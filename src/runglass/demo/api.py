"""A small shop, ERP and bank on loopback. What goes wrong depends on `troubles`."""

import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

SECRETS = {
    "SHOP_TOKEN": "sample-shop-7f3a91c2",
    "ERP_TOKEN": "sample-erp-b81d44e0",
    "BANK_PASSWORD": "sample-bank-5c02e7",
    "WAREHOUSE_SECRET": "sample-warehouse-19af",
    "HELPDESK_KEY": "sample-helpdesk-d6b3",
}

_Answer = tuple[int, object, dict[str, str]]
_PRODUCTS = ("Desk lamp", "Kettle", "Notebook", "Umbrella", "Wall clock", "Tea pot", "Backpack")
_ORDERS_PER_PAGE = 3
_FIRST_ORDER = 4821900
_GATEWAY_PAGE = "<html><head><title>504 Gateway Time-out</title></head><body></body></html>"


class SampleApi(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.troubles: set[str] = set()
        self.last_order = _FIRST_ORDER
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """A stopped run hangs up in mid-call, which is no news."""

    def answer(self, path: str, query: dict[str, str], body: bytes) -> _Answer:
        routes: dict[str, Callable[[], _Answer]] = {
            "orders": lambda: self._orders(path, int(query.get("after", _FIRST_ORDER))),
            "invoices": lambda: self._invoice(json.loads(body)),
            "products": lambda: self._products(int(query.get("page", 1))),
            "token": lambda: (200, {"access_token": "sample-access-42c1", "expires_in": 900}, {}),
            "stock": self._stock,
            "refunds": self._refund,
            "tickets": self._tickets,
            "chat": lambda: self._digest(body),
            "alerts": lambda: (200, {"ok": True}, {}),
            "index": lambda: self._index(path),
        }
        route = routes.get(path.removeprefix("/staging").split("/")[1])
        return route() if route else (404, {"message": "No such address"}, {})

    def _orders(self, path: str, after: int) -> _Answer:
        last = min(after + _ORDERS_PER_PAGE, self.last_order)
        total_field = "grand_total" if "renamed field" in self.troubles else "total"
        orders = [
            {
                "id": f"ORD-{number}",
                "number": number,
                "customer": {"email": f"customer{number % 97}@example.com", "country": "GB"},
                "lines": [{"sku": f"SKU-{number % 7 + 1}", "quantity": number % 3 + 1}],
                total_field: round(9.95 + number % 11 * 7.3, 2),
            }
            for number in range(after + 1, last + 1)
        ]
        following = f"{path}?after={last}" if last < self.last_order else None
        return 200, {"orders": orders, "next": following}, {}

    def _invoice(self, invoice: dict[str, Any]) -> _Answer:
        number = int(invoice["ref"].removeprefix("ORD-"))
        if "rate limit" in self.troubles and number % 4 == 0:
            return (
                429,
                {"error": {"message": "More than 3 invoices a second"}},
                {"Retry-After": "2"},
            )
        if "bad address" in self.troubles and number % 3 == 0:
            refusal = {"field": "email", "message": "is on the bounce list"}
            return 422, {"message": "Validation failed", "errors": [refusal]}, {}
        return 201, {"invoice": f"INV-{number - 4800000}", "ref": invoice["ref"]}, {}

    def _products(self, page: int) -> _Answer:
        if page == 3 and "third page" in self.troubles:
            return 500, {"error": "price service timed out", "request_id": "req-8c41f0"}, {}
        products = [
            {"sku": f"SKU-{n}", "title": _PRODUCTS[n % len(_PRODUCTS)], "price": 4.5 + n}
            for n in range(page * 5 - 4, page * 5 + 1)
        ]
        link = {"Link": f'</products?page={page + 1}>; rel="next"'} if page < 4 else {}
        return 200, {"products": products}, link

    def _stock(self) -> _Answer:
        if "outage" in self.troubles:
            return 503, {"message": "Down for maintenance"}, {}
        low = "low stock" in self.troubles
        levels = [{"sku": f"SKU-{n}", "left": 2 if low and n == 4 else 20 + n} for n in range(1, 8)]
        return 200, {"levels": levels}, {}

    def _refund(self) -> _Answer:
        if "gateway" in self.troubles:
            return 504, _GATEWAY_PAGE, {}
        return 201, {"state": "paid"}, {}

    def _tickets(self) -> _Answer:
        if "outage" in self.troubles:
            return 503, {"message": "Down for maintenance"}, {}
        if "expired key" in self.troubles:
            return 401, {"error": "invalid_key", "error_description": "The key has expired"}, {}
        ticket = f'<ticket id="311"><subject>Where is ORD-{self.last_order}?</subject></ticket>'
        return 200, f'<?xml version="1.0"?><tickets>{ticket}</tickets>', {}

    def _digest(self, body: bytes) -> _Answer:
        said = {"role": "assistant", "content": "One customer asks about a late order."}
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 9}
        return 200, {"choices": [{"message": said}], "usage": usage}, {}

    def _index(self, path: str) -> _Answer:
        if path.endswith("7"):
            return 422, {"message": "The product has no title"}, {}
        return 200, {"indexed": True}, {}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: SampleApi

    def version_string(self) -> str:
        return "sample-api"

    def log_message(self, *_: object) -> None:
        pass

    def do_GET(self) -> None:
        target = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, content, headers = self.server.answer(
            target.path, dict(parse_qsl(target.query)), body
        )
        if isinstance(content, str):
            media_type, data = "text/xml" if "?xml" in content else "text/html", content.encode()
        else:
            media_type = "application/json"
            data = json.dumps(content, separators=(",", ":")).encode()
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(data)))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PUT = do_GET
