"""Places that hold files: a local folder, an SFTP server, an S3 bucket."""
