"""Let a torchreid engine evaluate without its matrix of distances. Put the mixin before the engine's class:

class Engine(WithoutMatrix, torchreid.engine.ImageSoftmaxEngine): ...
"""

from typing import Any

import torch

import fastmetrics as fm


class WithoutMatrix:
    @torch.no_grad()
    def _evaluate(self: Any, **given: Any) -> tuple[float, float]:
        if given["rerank"] or given["visrank"]:  # these two work on the matrix
            return super()._evaluate(**given)

        accumulator = fm.reid.Accumulator(
            metric=given["dist_metric"],
            single_gallery_shot=given["use_metric_cuhk03"],
            junk_id=None,  # for torchreid, -1 is an ordinary id
        )
        for loader, is_query in (given["query_loader"], True), (given["gallery_loader"], False):
            for batch in loader:
                images, ids, cams = self.parse_data_for_eval(batch)
                features = self.extract_features(images.cuda() if self.use_gpu else images)
                if given["normalize_feature"]:
                    features = torch.nn.functional.normalize(features)
                accumulator.update(features, ids, cams, is_query=is_query)
        result = accumulator.compute()
        print(result)
        return float(result.cmc[0]), result.map
