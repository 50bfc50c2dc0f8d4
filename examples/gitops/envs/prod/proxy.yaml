replicas: 6 # one for each rack
host: shop.example.com
