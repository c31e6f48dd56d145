name: refunds
description: Pays back a returned order when the shop calls
group: finance
kind: webhook
priority: high
vars: {api: "SAMPLE_API"}
triggers:
  - webhook: {token: "{{ secrets.SHOP_TOKEN }}"}
steps:
  - id: pay
    http:
      method: POST
      url: "{{ vars.api }}/refunds"
      auth: {basic: {username: finance, password: "{{ secrets.BANK_PASSWORD }}"}}
      form: {order: "{{ item.order }}", amount: "{{ item.amount }}"}
