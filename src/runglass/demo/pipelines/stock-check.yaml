name: stock-check
description: Looks for products that are running out
group: warehouse
kind: automation
priority: low
vars: {api: "SAMPLE_API"}
triggers:
  - {cron: "15 6 * * *"}
steps:
  - id: levels
    http:
      url: "{{ vars.api }}/stock"
      auth:
        oauth2:
          token_url: "{{ vars.api }}/token"
          client_id: warehouse
          client_secret: "{{ secrets.WAREHOUSE_SECRET }}"
      items: "{{ body.levels }}"
  - id: enough
    check:
      that: "{{ item.left >= 5 }}"
      finding: "{{ item.sku }} has {{ item.left }} left"
