Extractor=ImageReader=Source=object
