adminPassword: ENC[AES256_GCM,data:2v2ghL4jwAJmIQieakZFKbSQ7NijGw==,iv:ZeProNZg2vWAZQlb/blzXh16nBrkPMHFwJ29aSMcuzM=,tag:niaNC/rpkEbZvecLr3PI/w==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBCWmV6MWs3YXp2SzVRcndQ
            Y2J3aUFiSW5qN1dsb04yZ2F6WVNXckhDSm5vClF4d1ErQWxPQ3NlTFMzdlhlNmZq
            aHpBdytFNUJWZE9UVG52REVWNzhWQ0EKLS0tIEFEM0dYWHdzeXRpcDhPZTNwNFk3
            RTNMOWgvVkd0YVlScmh3clFtaFdXYWsK+NW1OjvaIZzBJRmAnmbn0ybI/KzlETKw
            15Tk7jv3gVzLVxyVEk98uvGicfLgpBAxcc6CgJ8xmWt6xZW+i+yC6w==
            -----END AGE ENCRYPTED FILE-----
          recipient: age10cf4ru2c07exgv8gm5qenssczw9xeg074rrjfg7ux2ytdnfaz53slp9khc
    lastmodified: "2026-12-25T17:26:49Z"
    mac: ENC[AES256_GCM,data:RXld+BAo8DFN1v5+/IKaZaZJ4DF/qqGGqtAV27aUtQrW7l4RUxYQJ96X59u5lxY1+gAcZSXScKtPxoOqyMEinB4AWUQ6+KOcWAxD1XvESPeQk78tfItFVHgMHM4mQnXmv0Ljt7gGvljUyXB1t+ZiCW+Fy8it7a1AZv/V+GfOFzc=,iv:R8LQHACKdTHAqcpX/Er8UbHHokDCv4ao8SunFDtzFhc=,tag:kCD9NEEoDSt1ohz0s9enyQ==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
