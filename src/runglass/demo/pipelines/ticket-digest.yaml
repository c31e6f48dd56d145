name: ticket-digest
description: Has a language model sum up the day's tickets
group: support
kind: app
vars: {api: "SAMPLE_API"}
triggers:
  - {cron: "45 17 * * *"}
steps:
  - id: tickets
    http:
      url: "{{ vars.api }}/tickets"
      auth: {api_key: {value: "{{ secrets.HELPDESK_KEY }}"}}
  - id: digest
    http:
      method: POST
      writes: false
      url: "{{ vars.api }}/chat/completions"
      json:
        model: sample
        messages: [{role: user, content: "Sum up these tickets: {{ item }}"}]
