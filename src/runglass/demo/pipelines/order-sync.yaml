name: order-sync
description: Turns new shop orders into invoices
group: shop
kind: sync
priority: high
vars: {api: "SAMPLE_API"}
environments:
  staging: {api: "SAMPLE_API/staging"}
triggers:
  - {cron: "0 */4 * * *"}
retry: {every: 10m, attempts: 3}
steps:
  - id: fetch
    http:
      url: "{{ vars.api }}/orders"
      query: {after: "{{ cursor }}"}
      auth: {bearer: "{{ secrets.SHOP_TOKEN }}"}
      items: "{{ body.orders }}"
      next: "{{ body.next }}"
    checkpoint: {cursor: "{{ item.number }}"}
  - id: shape
    map:
      ref: "{{ item.id }}"
      email: "{{ item.customer.email }}"
      total: "{{ item.total }}"
  - id: push
    http:
      method: POST
      url: "{{ vars.api }}/invoices"
      auth: {bearer: "{{ secrets.ERP_TOKEN }}"}
      json: "{{ item }}"
      rate: 4/s
    on_error: {422: review}
