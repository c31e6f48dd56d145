name: product-feed
description: Publishes the catalogue for marketplaces
group: shop
kind: report
vars: {api: "SAMPLE_API"}
triggers:
  - {cron: "30 */12 * * *"}
steps:
  - id: fetch
    http:
      url: "{{ vars.api }}/products"
      auth: {bearer: "{{ secrets.SHOP_TOKEN }}"}
      items: "{{ body.products }}"
      next: link
  - id: shape
    map: {sku: "{{ item.sku }}", title: "{{ item.title }}", price: "{{ item.price }}"}
  - id: publish
    publish:
      file: {write: "../outbox/feed-{{ run.date }}.csv"}
