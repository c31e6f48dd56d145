# yaml-language-server: $schema=../pipeline.schema.json
name: starter
description: Checks three orders and writes them to a CSV file
kind: report

# Uncomment to run every morning under `runglass serve`:
# triggers:
#   - {cron: "0 7 * * *", timezone: Europe/London}

steps:
  # To read from an API, replace this step with one like:
  #   - id: orders
  #     http:
  #       url: https://shop.example.com/orders
  #       auth: {bearer: "{{ secrets.SHOP_TOKEN }}"}   # from secrets/production.env
  #       items: "{{ body.orders }}"
  - id: orders
    map:
      - {id: ORD-1, price: 19.90, quantity: 3}
      - {id: ORD-2, price: 5.25, quantity: 1}
      - {id: ORD-3, price: 120.00, quantity: 2}
    items: "{{ body }}"

  - id: shape
    map: {ref: "{{ item.id }}", total: "{{ item.price * item.quantity }}"}

  - id: positive
    check: {that: "{{ item.total > 0 }}", finding: "{{ item.ref }} has no value"}

  # To send each to an API, add a step like:
  #   - id: push
  #     http: {method: POST, url: https://erp.example.com/invoices, json: "{{ item }}"}
  #     key: "{{ item.ref }}"   # names the write, so that a retry skips it once it is done
  - id: save
    file: {write: "out/orders-{{ run.date }}.csv"}
