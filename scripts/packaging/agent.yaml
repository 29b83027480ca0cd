# Everflame's agent. docs/configuration.md lists every key. After a change:
#   everflame agent --config /etc/everflame/agent.yaml --check-config

listen: 127.0.0.1:7979
# Without a token, only root may read profiles. Other users and other addresses need one.
# token_file: /etc/everflame/token

frequency: 19
events: [cpu, offcpu]
window: 10s

data_dir: /var/lib/everflame
retention: 24h
max_disk: 512MiB

# labels:
#   cluster: production

# exclude:
#   - '{process=~"sshd|gpg-agent"}'

# pyroscope:
#   url: https://pyroscope.example.com
#   username: everflame
#   password_file: /etc/everflame/pyroscope-password
